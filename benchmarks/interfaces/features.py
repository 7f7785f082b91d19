"""Each feature as a user asks for it through the library, the command, the API and the page."""

from pathlib import Path

import isowarp
from benchmarks.interfaces.site import Site

RUNS = 6
"""The platform does not stage a file or register an atlas twice, so those features get a new input for each run."""
ORGANS = ("Tumour", "Right lung", "Left lung", "Heart", "Liver")
STUDY = {"deformations": 20, "estimates": 0, "pairs": 0}
TRIAL = "breathing"


class Feature:
    """`library` and `commands` go from files to files. `api` and `page` start a job on what was uploaded.

    `page` fills in the form, and the runner presses its button. `run` counts the platform's runs, from 0.
    """

    label: str
    model = ""
    """The kind of trained model that it uses."""
    is_served = True
    """Whether the API and the pages offer it."""
    is_job = True
    """Whether the API does the library's work, so that their times can be compared."""
    needs_field = False
    """Whether it reads the field that `Register` leaves."""

    def __init__(self, size: str, inputs: Path, outputs: Path) -> None:
        self.size, self.inputs, self.out = size, inputs, outputs / type(self).__name__.lower()
        self.fixed, self.moving = inputs / "pair" / "fixed", inputs / "pair" / "moving"
        self.model_folder = inputs / "models" / self.model
        self.model_option = ["--model", self.model_folder] if self.model else []
        self.two_scans = [self.moving, inputs / "xrays" / "ct"]
        self.field = outputs / "register" / "field.nii.gz"

    def write_field(self) -> None:
        isowarp.register(isowarp.read(self.fixed), isowarp.read(self.moving)).save(self.field.parent)

    def load(self, loader):
        return loader(self.model_folder) if self.model else None

    def press(self, page, run: int) -> None:
        page.locator("main form button.primary").click()


class Load(Feature):
    label, is_job = "Read, convert or upload a CT", False

    def library(self, run: int) -> None:
        isowarp.read(self.inputs / f"arriving{run}")

    def commands(self, run: int) -> list[list]:
        return [["convert", self.inputs / f"arriving{run}", "--out", self.out / str(run)]]

    def api(self, site: Site, run: int):
        return lambda: site.upload(self.inputs / f"arriving{run}")

    def page(self, site: Site, page, run: int) -> None:
        page.goto("/uploads/")

    def press(self, page, run: int) -> None:
        page.locator("[name=folder]").set_input_files(self.inputs / f"arriving{run}")


class Register(Feature):
    label = "Register and judge, with a dose"

    def library(self, run: int) -> None:
        fixed, moving = isowarp.read(self.fixed), isowarp.read(self.moving)
        found = isowarp.register(fixed, moving, model=self.load(isowarp.load_registration_model))
        found.save(self.out)
        quality = isowarp.judge(fixed, moving, found.field, dose=isowarp.read_dose(self.moving / "dose.dcm"))
        drawn = isowarp.read_structures(self.fixed / "structures.dcm", fixed)
        quality.save(self.out, [quality.band(structure) for structure in drawn])

    def commands(self, run: int) -> list[list]:
        pair, organs = [self.fixed, self.moving, "--out", self.out], [f"--structure={name}" for name in ORGANS]
        dose = ["--dose", self.moving / "dose.dcm", "--fixed-structures", self.fixed / "structures.dcm", *organs]
        return [
            ["register", *pair, *self.model_option],
            ["qa", *pair, "--transform", self.out / self.field.name, *dose],
        ]

    def api(self, site: Site, run: int):
        patient = site.patient(self.size, "pair")
        return site.request(
            "/registrations",
            fixed_id=patient.volume("fixed"),
            moving_id=patient.volume("moving"),
            model_id=site.model(self.model),
        )

    def page(self, site: Site, page, run: int) -> None:
        patient = site.patient(self.size, "pair")
        page.goto(f"/patients/{patient.id}/register/?fixed={patient.volume('fixed')}&moving={patient.volume('moving')}")


class Judge(Feature):
    label = "Judge another system's REG"

    def __init__(self, size: str, inputs: Path, outputs: Path) -> None:
        super().__init__(size, inputs, outputs)
        self.fixed, self.moving, self.reg = (inputs / "imported" / n for n in ("fixed", "moving", "registration.dcm"))

    def library(self, run: int) -> None:
        fixed, moving = isowarp.read(self.fixed), isowarp.read(self.moving)
        isowarp.judge(fixed, moving, isowarp.read_transform(self.reg, fixed, moving)).save(self.out)

    def commands(self, run: int) -> list[list]:
        return [["qa", self.fixed, self.moving, "--transform", self.reg, "--out", self.out]]

    def api(self, site: Site, run: int):
        patient = site.patient(self.size, "imported")
        pair = {f"{role}_id": patient.volume(role) for role in ("fixed", "moving")}
        return site.request("/registrations/import", reg_id=patient.rt_object("registration")["id"], **pair)

    def page(self, site: Site, page, run: int) -> None:
        patient = site.patient(self.size, "imported")
        pair = f"fixed={patient.volume('fixed')}&moving={patient.volume('moving')}"
        page.goto(f"/regs/{patient.rt_object('registration')['id']}/import/?{pair}")


class Propagate(Feature):
    label, needs_field = "Propagate five structures", True

    def library(self, run: int) -> None:
        fixed, moving = isowarp.read(self.fixed), isowarp.read(self.moving)
        drawn = isowarp.read_structures(self.moving / "structures.dcm", moving)
        carried = isowarp.propagate(drawn, fixed, moving, isowarp.read_transform(self.field, fixed, moving))
        carried.save(self.out)

    def commands(self, run: int) -> list[list]:
        given = ["--structures", self.moving / "structures.dcm", "--transform", self.field]
        return [["propagate", self.fixed, self.moving, *given, "--out", self.out]]

    def api(self, site: Site, run: int):
        patient = site.patient(self.size, "pair")
        return site.request(
            "/propagations", registration_id=patient.registration(), structure_ids=patient.structures("moving")
        )

    def page(self, site: Site, page, run: int) -> None:
        page.goto(f"/patients/{site.patient(self.size, 'pair').id}/propagate/")


class Accumulate(Feature):
    label, needs_field = "Add two doses", True

    def library(self, run: int) -> None:
        fixed, doses = (
            isowarp.read(self.fixed),
            [isowarp.read_dose(at / "dose.dcm") for at in (self.fixed, self.moving)],
        )
        field = isowarp.read_transform(self.field, fixed, doses[1].image)
        terms = [isowarp.Contribution(doses[0]), isowarp.Contribution(doses[1], field)]
        drawn = isowarp.read_structures(self.fixed / "structures.dcm", fixed)
        isowarp.accumulate(terms, fixed, structures=drawn).save(self.out)

    def commands(self, run: int) -> list[list]:
        doses = [self.fixed / "dose.dcm", self.moving / "dose.dcm", "--transform", "none", "--transform", self.field]
        return [["accumulate", self.fixed, *doses, "--structures", self.fixed / "structures.dcm", "--out", self.out]]

    def api(self, site: Site, run: int):
        patient = site.patient(self.size, "pair")
        doses = [
            {"dose_id": patient.dose("fixed")},
            {"dose_id": patient.dose("moving"), "registration_id": patient.registration()},
        ]
        return site.request(
            "/accumulations", target_id=patient.volume("fixed"), doses=doses, structure_ids=patient.structures("fixed")
        )

    def page(self, site: Site, page, run: int) -> None:
        patient = site.patient(self.size, "pair")
        page.goto(f"/patients/{patient.id}/accumulate/?target={patient.volume('fixed')}")
        for route in ("As it is", "Warped from"):
            page.locator("tr", has_text=route).first.get_by_role("checkbox").check()


class Segment(Feature):
    label = "Segment from atlases"

    def library(self, run: int) -> None:
        isowarp.segment(isowarp.read(self.inputs / f"target{run}"), self.inputs / "atlases").save(self.out)

    def commands(self, run: int) -> list[list]:
        return [["segment", self.inputs / f"target{run}", "--atlases", self.inputs / "atlases", "--out", self.out]]

    def api(self, site: Site, run: int):
        target = site.patient(self.size, f"target{run}").volume("target")
        return site.request("/segmentations", volume_id=target, library_id=site.library(self.size))

    def page(self, site: Site, page, run: int) -> None:
        page.goto(f"/patients/{site.patient(self.size, f'target{run}').id}/segment/")
        page.get_by_label("Library").select_option(page.locator("option", has_text=self.size).get_attribute("value"))


class Track(Feature):
    label = "Track and forecast a cine"

    def library(self, run: int) -> None:
        cine = isowarp.read_cine(self.inputs / "cine" / "frames")
        isowarp.track(cine, isowarp.read_structures(self.inputs / "cine" / "structures.dcm", cine.image(0))).save(
            self.out
        )

    def commands(self, run: int) -> list[list]:
        folder = self.inputs / "cine"
        return [["track", folder / "frames", "--labels", folder / "structures.dcm", "--out", self.out]]

    def api(self, site: Site, run: int):
        return site.request("/trackings", **site.patient(self.size, "cine").drawn_reference())

    def page(self, site: Site, page, run: int) -> None:
        page.goto(f"/patients/{site.patient(self.size, 'cine').id}/trackings/new/")


class Breathe(Feature):
    """The platform judges the phase that moves furthest, so the library and the command are asked to as well."""

    label = "Model a 4DCT, and judge one phase"

    def library(self, run: int) -> None:
        phases = isowarp.read_phases(self.inputs / "4dct" / "phases")
        drawn = isowarp.read_structures(self.inputs / "4dct" / "structures.dcm", phases.images[0])
        breath, furthest = isowarp.model_breathing(phases, drawn), phases.images[phases.index_of(50)]
        breath.save(self.out)
        isowarp.judge(phases.images[0], furthest, breath.field_at(50))

    def commands(self, run: int) -> list[list]:
        folder = self.inputs / "4dct"
        phases, field = folder / "phases", self.out / "fields" / "phase-50.nii.gz"
        pair = [phases, phases, "--fixed-volume=Gated 0%", "--moving-volume=Gated 50%"]
        return [
            ["breathing", phases, "--structures", folder / "structures.dcm", "--out", self.out],
            ["qa", *pair, "--transform", field, "--out", self.out],
        ]

    def api(self, site: Site, run: int):
        return site.request("/breathing-models", **site.patient(self.size, "4dct").drawn_reference())

    def page(self, site: Site, page, run: int) -> None:
        page.goto(f"/patients/{site.patient(self.size, '4dct').id}/breathing-models/new/")


class Locate(Feature):
    label = "Locate from two X-rays"

    def library(self, run: int) -> None:
        folder = self.inputs / "xrays"
        ct = isowarp.read(folder / "ct")
        views = isowarp.read_xrays([folder / "0.dcm", folder / "90.dcm"], ct, plan=folder / "ct" / "plan.dcm")
        isowarp.locate(ct, views, model=self.load(isowarp.load_xray_model)).save(self.out)

    def commands(self, run: int) -> list[list]:
        folder = self.inputs / "xrays"
        return [["locate", folder / "ct", folder / "0.dcm", folder / "90.dcm", "--out", self.out, *self.model_option]]

    def api(self, site: Site, run: int):
        patient = site.patient(self.size, "xrays")
        views, plan = [view["id"] for view in patient.listed("xrays")], patient.rt_object("plan")["id"]
        return site.request(
            "/locations", ct_id=patient.volume("ct"), xray_ids=views, plan_id=plan, model_id=site.model(self.model)
        )

    def page(self, site: Site, page, run: int) -> None:
        page.goto(f"/patients/{site.patient(self.size, 'xrays').id}/locate/")


class Calibrate(Feature):
    label = f"Calibration study, 2 × {STUDY['deformations']} cases"

    def library(self, run: int) -> None:
        from isowarp.settings.study import StudySettings

        scans = [(isowarp.read(folder), None) for folder in self.two_scans]
        isowarp.calibrate(scans, StudySettings(**STUDY)).save(self.out)

    def commands(self, run: int) -> list[list]:
        settings = [f"--{name}={value}" for name, value in STUDY.items()]
        return [["calibrate", *self.two_scans, *settings, "--out", self.out]]

    def api(self, site: Site, run: int):
        scans = [{"volume_id": volume} for volume in site.two_scans(self.size)]
        return site.request("/calibration-studies", department_id=site.department, scans=scans, settings=STUDY)

    def page(self, site: Site, page, run: int) -> None:
        page.goto("/calibration-studies/new/?modality=CT&structure=")
        for row in page.locator("label.pick").all():
            wanted = any(f"{self.size}-{name}" in row.inner_text() for name in ("pair", "xrays"))
            row.get_by_role("checkbox").set_checked(wanted)
        page.get_by_text("Settings", exact=True).last.click()
        for name, value in STUDY.items():
            page.locator(f"input[name$={name}]").fill(str(value))


class Commission(Feature):
    """It makes its own phantoms, with 6 mm voxels for the small size and 3 mm for the large."""

    label, is_served, is_job = "Commission, one trial", False, False

    def library(self, run: int) -> None:
        isowarp.commission([TRIAL], coarse=self.size == "small").save(self.out)

    def commands(self, run: int) -> list[list]:
        return [["commission", f"--only={TRIAL}", *["--coarse"] * (self.size == "small"), "--out", self.out]]


CLASSIC = (Load, Register, Judge, Propagate, Accumulate, Segment, Track, Breathe, Locate, Calibrate, Commission)
