"""Atlas libraries in the platform, of the simulated people."""

import shutil

from django.core.files.uploadedfile import SimpleUploadedFile

from isowarp_platform.atlases import services
from isowarp_platform.radiotherapy.models import Structure
from tests.support.people import NAMES, write_library, write_patient
from tests.support.platform import run_queued_jobs
from tests.support.platform_data import volumes_of


def zipped(folder):
    path = shutil.make_archive(str(folder), "zip", folder.parent, folder.name)
    return SimpleUploadedFile("atlases.zip", folder.with_name(path.rpartition("/")[2]).read_bytes())


def named_folder(folder, seeds):
    write_library(folder, seeds)
    (folder / "dataset.json").write_text('{"labels": {"0": "background", "3": "Gland", "7": "Node"}}')
    return folder


def imported(site, library, folder):
    request = services.request_import(user=site.uploader, library=library, archive=zipped(folder))
    run_queued_jobs()
    request.job.refresh_from_db()
    return request.job


def new_library(site, name="Pelvis"):
    return services.create_library(user=site.uploader, department=site.department, name=name)


def uploaded(site, folder, seed, names=NAMES, user=None, **identity):
    """The volume, and the structures drawn on it."""
    volume = volumes_of(site.upload(*write_patient(folder / f"scan{seed}", seed, names, **identity), user=user))[0]
    return {"volume": volume, "structures": list(Structure.objects.filter(structure_set__volumes=volume))}
