"""An installation with the public scans and a result of every kind, for `benchmarks.pages` to photograph.

The pancreas's dose, the pelvis's X-rays and the outlines on POPI and the cine are simulated.
"""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from pynetdicom import AE, AllStoragePresentationContexts, evt

import isowarp
from benchmarks.cases import PUBLIC_DATA, unpacked
from isowarp.geometry import Image, Landmarks
from isowarp.geometry.couch import Setup
from isowarp.geometry.dose import Dose, PlanPart
from isowarp.geometry.poses import from_six
from isowarp.geometry.projection import gantry_camera
from isowarp.geometry.tracing import trace
from isowarp.io import dicom, rt
from isowarp.settings.motion import MotionTraining
from isowarp.settings.tolerances import PROFILES
from isowarp.xray.simulation import Acquisition, simulate
from isowarp_platform.accounts.models import Department, Role, User
from isowarp_platform.accounts.services import create_token
from isowarp_platform.atlases import services as atlases
from isowarp_platform.calibrations.services import request_study
from isowarp_platform.derivations.services import DoseChoice, request_accumulation
from isowarp_platform.jobs.models import Job, JobState
from isowarp_platform.learning.models import ModelVersion
from isowarp_platform.learning.services import decide_model, request_training
from isowarp_platform.motion import services as motion
from isowarp_platform.network import services as network
from isowarp_platform.patients.models import Volume
from isowarp_platform.protocols.services import Steps, add_protocol
from isowarp_platform.radiotherapy.models import RtKind, RtObject, Structure
from isowarp_platform.radiotherapy.services import request_histograms
from isowarp_platform.registrations.guidance import Guidance
from isowarp_platform.registrations.models import Registration
from isowarp_platform.registrations.services import request_registration, rerun_registration
from isowarp_platform.results.exporting import download_dicom
from isowarp_platform.results.models import Result
from isowarp_platform.reviews.services import add_comment, countersign, decide, set_policy
from isowarp_platform.tolerances.services import change_tolerances
from isowarp_platform.xrays.selectors import list_xrays
from isowarp_platform.xrays.services import request_location
from tests.support import xrays
from tests.support.atlas_libraries import zipped
from tests.support.cine import write_dicom_cine
from tests.support.platform import Site, add_user, run_queued_jobs
from tests.support.platform_data import edited, volumes_of, write_scan
from tests.support.platform_rt import UNMARKED

USERNAME = "physicist"
"""Holds every role."""


def open_site() -> Site:
    if not User.objects.exists():
        add_user(Site.create().department, USERNAME, *Role)
    users = {user.username: user for user in User.objects.exclude(username=USERNAME)}
    return Site(*(Department.objects.get(name=name) for name in ("Radiotherapy", "Other hospital")), **users)


def work() -> None:
    while Job.objects.filter(state=JobState.QUEUED).exists():
        run_queued_jobs(second_opinions=True)


def drawn_on(volume: Volume) -> list[Structure]:
    return list(Structure.objects.filter(structure_set__volumes=volume))


def draw_ball(name: str, files: list[Path], folder: Path, radius_mm: float, offset_mm=(0, 0, 0)) -> None:
    image = dicom.scan_files(files).volumes[0]
    ball = np.linalg.norm(image.grid.points() - image.grid.centre - offset_mm, axis=-1) < radius_mm
    rt.write_structures([trace(name, ball, image.grid)], image, folder / "drawn.dcm", review=UNMARKED)


def pancreas(site: Site, scratch: Path) -> None:
    """A protocol registers the CBCT and propagates the structures. The dose is then warped."""
    steps = Steps("Daily CBCT", "CBCT", "CT", intended_use="contouring", propagate=True)
    add_protocol(user=site.admin, department=site.department, steps=steps)
    folder = unpacked("pancreas-ct-cbct", scratch)
    image = dicom.scan_files(sorted((folder / "planning-ct").iterdir())).volumes[0]
    grid = image.grid.resized((79, 170, 170))
    stomach = next(one for one in rt.read_structures(folder / "planning-structures.dcm") if "tomach" in one.name)
    away_mm = np.linalg.norm(grid.points() - np.concatenate(stomach.contours).mean(0) + (30, -20, 20), axis=-1)
    gy = 45 / (1 + np.exp((away_mm - 40) / 5)) + 5 * np.exp(-away_mm / 100)
    rt.write_dose(Dose(Image(gy, grid), parts=(PlanPart(dicom.new_uid()),)), image, folder / "d.dcm", review=UNMARKED)
    site.upload(folder, stage=False)
    work()
    registration = Registration.objects.latest("created_at")
    doses = [DoseChoice(registration.moving.rt_objects.get(kind=RtKind.DOSE), registration, 25)]
    fixed = registration.fixed
    request_accumulation(user=site.uploader, target=fixed, doses=doses, alpha_beta_gy=3, structures=drawn_on(fixed))


def aria(site: Site, scratch: Path) -> None:
    """Its REG is imported by itself."""
    site.upload(unpacked("aria-rigid-reg", scratch) / "explicit")
    work()
    dose = RtObject.objects.filter(kind=RtKind.DOSE).latest("created_at")
    request_histograms(user=site.uploader, dose=dose, structures=drawn_on(dose.volumes.get()))


def popi(site: Site, scratch: Path) -> None:
    folder = unpacked("popi-4dct", scratch)
    draw_ball("GTV", sorted((folder / "10").iterdir()), folder, 20, (-70, 20, -30))
    phases = volumes_of(site.upload(folder))
    fixed = next(one for one in phases if drawn_on(one))
    moving = next(one for one in phases if "60" in one.label)
    guidance = Guidance(check_landmarks=Landmarks(*(np.loadtxt(folder / f"landmarks/{n}.txt") for n in (10, 60))))
    asked = {"user": site.uploader, "intended_use": "dose", "accuracy_mm": 2.0, "guidance": guidance}
    rigid = request_registration(fixed=fixed, moving=moving, method={"name": "rigid"}, **asked)
    work()
    rerun_registration(user=site.uploader, earlier=Registration.objects.get(id=rigid.id), method={"name": "deformable"})
    motion.request_breathing_model(user=site.uploader, reference=fixed, structures=drawn_on(fixed))


def liver(site: Site, scratch: Path) -> None:
    cines = []
    for name, frames in (("II29", 220), ("JY02", 30)):
        cine = isowarp.read_cine(PUBLIC_DATA / f"cine/liver-{name}.nii.gz").part(slice(frames))
        draw_ball("Target", write_dicom_cine(cine, scratch / name, patient_id=name)[0], scratch / name, 20)
        cines.append(volumes_of(site.upload(scratch / name)))
    first = next(one for one in cines[0] if drawn_on(one))
    motion.request_tracking(user=site.uploader, reference=first, structures=drawn_on(first))
    marker = isowarp.read_trace(PUBLIC_DATA / "traces/201205111057-LAC-1-O-72-6.csv")
    motion.request_trace_forecast(user=site.uploader, patient=first.patient, trace=marker)
    settings = MotionTraining(steps=30)
    request_training(
        user=site.uploader, name="Liver", settings=settings, training=[cines[0][:40]], validation=cines[1:]
    )


def hippocampus(site: Site, scratch: Path) -> None:
    cohort = PUBLIC_DATA / "cohorts/hippocampus"
    names = sorted(path.name for path in (cohort / "images").iterdir())
    for kind in ("images", "labels"):
        shutil.copytree(
            cohort / kind, scratch / "set" / kind, ignore=lambda *_: names[4:], copy_function=shutil.copyfile
        )
    (scratch / "set/dataset.json").write_text('{"labels": {"0": "background", "1": "Anterior", "2": "Posterior"}}')
    library = atlases.create_library(user=site.uploader, department=site.department, name="Hippocampus, T1")
    atlases.request_import(user=site.uploader, library=library, archive=zipped(scratch / "set"))
    scans = []
    for name in names[22:24]:
        image, labels = (isowarp.read(cohort / kind / name) for kind in ("images", "labels"))
        grid, folder = replace(image.grid, frame_of_reference=dicom.new_uid()), scratch / name
        scaled = Image(np.round(900 * image.voxels / image.voxels.max()), grid, "MR")
        write_scan(
            folder, scaled, patient_id=f"MSD-{name[:3]}", name=f"Hippocampus^{name[:3]}", series_description="T1"
        )
        series = isowarp.read(folder)
        drawn = [trace(part, labels.voxels == n, labels.grid) for n, part in enumerate(("Anterior", "Posterior"), 1)]
        rt.write_structures(drawn, series, folder / "drawn.dcm", review=UNMARKED)
        volume = volumes_of(site.upload(folder))[0]
        scans.append((volume, drawn_on(volume)[0]))
    atlases.request_validation(user=site.uploader, version=library.current)
    atlases.request_segmentation(user=site.uploader, volume=scans[0][0], version=library.current)
    settings = {"deformations": 20, "estimates": 0, "pairs": 0, "control_spacing_mm": 15.0}
    request_study(user=site.admin, department=site.department, scans=scans, settings=settings)


def pelvis(site: Site, scratch: Path) -> None:
    image = replace(isowarp.read(PUBLIC_DATA / "xray/pelvis-ct.nii.gz"), modality="CT")
    dicom.write_series(image, scratch / "ct", xrays.SOMEONE, description="Planning CT")
    ct, frame = isowarp.read(scratch / "ct"), dicom.new_uid()
    isocentre = tuple(ct.grid.centre.round(1).tolist())
    xrays.write_plan(scratch / "plan.dcm", ct.grid.frame_of_reference, [isocentre])
    for angle in (0, 90):
        camera = gantry_camera(angle, xrays.SHAPE, xrays.PIXEL_MM).after(Setup(isocentre, "HFS").patient_to_room)
        pixels = simulate(ct, camera, xrays.SHAPE, from_six(xrays.OFFSET, isocentre), Acquisition(), angle).pixels
        xrays.write_rt_image(scratch / f"{angle}.dcm", pixels, GantryAngle=angle, FrameOfReferenceUID=frame)
    [volume] = volumes_of(site.upload(scratch))
    plan = volume.patient.rt_objects.get()
    request_location(user=site.uploader, ct=volume, xrays=list(list_xrays(site.uploader)), plan=plan)


def signatures(site: Site, scratch: Path) -> None:
    ours, physicist = {"user": site.admin, "department": site.department}, User.objects.get(username=USERNAME)
    set_policy(**ours, self_review=False, second_signature="overrides")
    change_tolerances(**ours, tolerances=PROFILES["strict"], reason="Commissioned for SBRT.", supersedes=0)
    create_token(user=physicist, name="Nightly export")
    *_, rigid, deformable = Result.objects.filter(kind="registration").order_by("created_at")
    add_comment(user=site.uploader, result=rigid, text="Only the spine matters for this one.")
    reason = "The vertebrae match; the lung is not used." * (rigid.proposed_verdict == "fail")
    signed = decide(user=site.reviewer, result=rigid, verdict="accepted", level=2, override_reason=reason)
    if signed.needs_second:
        countersign(user=physicist, result=rigid, decision_id=signed.id, comment="Agreed.")
    decide(user=site.reviewer, result=Result.objects.get(kind="segmentation"), verdict="rejected", comment="Too small.")
    decide(user=site.reviewer, result=Result.objects.get(kind="location"), verdict="accepted", level=0)
    signed = decide(user=site.reviewer, result=deformable, verdict="accepted", level=1)
    download_dicom(user=site.reviewer, result=deformable).close()
    archive = AE()
    archive.supported_contexts = AllStoragePresentationContexts
    server = archive.start_server(("127.0.0.1", 0), block=False, evt_handlers=[(evt.EVT_C_STORE, lambda _: 0)])
    node = {"name": "Planning system", "ae_title": "TPS", **ours}
    destination = network.add_destination(**node, host="127.0.0.1", port=server.server_address[1])
    network.add_caller(**node, address="127.0.0.1")
    network.request_sending(user=site.reviewer, result=deformable, destination=destination)
    work()
    server.shutdown()
    decide(user=physicist, result=deformable, verdict="withdrawn", comment="The wrong phase.", supersedes=signed.id)
    decide_model(user=site.reviewer, model=ModelVersion.objects.get(), verdict="approved")


def trouble(site: Site, scratch: Path) -> None:
    """A conflict, a file set aside, a failed job and a queued one."""
    folder = unpacked("ct-mr-pet-nifti", scratch)
    volumes = volumes_of(site.upload(folder))
    site.upload(edited(next(folder.glob("CT/**/image/*.dcm")), PatientName="Other^Spelling"), folder / "SOURCE.txt")
    short = isowarp.Trace(np.eye(4, 3), 40 * np.arange(4))
    motion.request_trace_forecast(user=User.objects.get(username=USERNAME), patient=volumes[0].patient, trace=short)
    work()
    request_registration(user=site.uploader, fixed=volumes[0], moving=volumes[1])


STEPS = (pancreas, aria, popi, liver, hippocampus, pelvis, signatures, trouble)
