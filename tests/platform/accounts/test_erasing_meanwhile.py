import time
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from isowarp_platform import integrity
from isowarp_platform.accounts.erasing import erase_patient
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.patients.models import Patient
from tests.support.platform_data import queued_registration


def test_an_erasure_waits_for_a_worker_that_is_publishing(committed_site, tmp_path):
    site, registration = committed_site, queued_registration(committed_site, tmp_path)
    attempt = claim(registration.job_id)

    def erase():
        try:
            erase_patient(user=site.admin, patient=registration.patient, ground="requested")
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        with attempt.publishing(last=True):
            erasure = pool.submit(erase)
            time.sleep(0.5)  # for the erasure to take whatever locks it can
            site.department.lock()
        erasure.result()
    assert (Patient.objects.count(), list(integrity.Check().problems())) == (0, [])
