from datetime import date

from isowarp_platform.patients.models import Series
from isowarp_platform.patients.selectors import list_studies, list_volumes
from tests.support.reviewable import add_patient, add_volume


def test_an_undated_scan_never_passes_for_the_newest(site):
    patient = add_patient(site)
    dated, undated = add_volume(patient), add_volume(patient)
    Series.objects.filter(id=dated.series_id).update(date=date(2020, 1, 1))
    assert list(list_volumes(site.uploader, patient)) == [undated, dated]
    assert list(list_studies(site.uploader, patient).get().series.all()) == [undated.series, dated.series]
