"""The features that train a model, or use one."""

import isowarp
from benchmarks.interfaces.features import Feature, Locate, Register
from benchmarks.interfaces.site import Site
from isowarp.settings.learned import RegistrationTraining
from isowarp.settings.motion import MotionTraining
from isowarp.settings.xray import XrayTraining

TRAINING_STEPS = 30


class LearnedRegister(Register):
    label, model = "Register with a model, and judge", "registration"

    def page(self, site: Site, page, run: int) -> None:
        super().page(site, page, run)
        page.get_by_text("Method and settings").click()
        page.locator("[name=method][value=learned]").check()


class LearnedLocate(Locate):
    label, model = "Locate with a model", "xray"

    def page(self, site: Site, page, run: int) -> None:
        super().page(site, page, run)
        page.locator("[name=model]").select_option(site.model(self.model), force=True)


class Train(Feature):
    label = f"Train a motion model, {TRAINING_STEPS} steps"

    def library(self, run: int) -> None:
        cines, settings = [isowarp.read_cine(self.inputs / "cine" / "frames")], MotionTraining(steps=TRAINING_STEPS)
        isowarp.train_motion(cines, self.out / f"library{run}", settings=settings)

    def commands(self, run: int) -> list[list]:
        frames = self.inputs / "cine" / "frames"
        return [["train", "motion", frames, f"--steps={TRAINING_STEPS}", "--out", self.out / f"command{run}"]]

    def api(self, site: Site, run: int):
        volumes = [site.patient(self.size, "cine").drawn_reference()["reference_id"]]
        return site.request("/models/motion", name=self.label, volume_ids=volumes, settings={"steps": TRAINING_STEPS})

    def page(self, site: Site, page, run: int) -> None:
        page.goto("/models/new/")
        for row in page.locator("tbody tr").all():
            row.locator("select").select_option("training" if self.size in row.inner_text() else "")
        _name_and_steps(page, self.label)


def _name_and_steps(page, name: str) -> None:
    page.get_by_label("Name").fill(name)
    page.locator("main summary").click()
    page.locator("input[name$=steps]").first.fill(str(TRAINING_STEPS))


class TrainRegistration(Feature):
    label, kind, settings = f"Train a registration model, {TRAINING_STEPS} steps", "registration", RegistrationTraining

    def library(self, run: int) -> None:
        train = getattr(isowarp, f"train_{self.kind}")
        train(self.two_scans, self.out / f"library{run}", settings=self.settings(steps=TRAINING_STEPS))

    def commands(self, run: int) -> list[list]:
        return [["train", self.kind, *self.two_scans, f"--steps={TRAINING_STEPS}", "--out", self.out / f"command{run}"]]

    def api(self, site: Site, run: int):
        given = {"volume_ids": site.two_scans(self.size), "settings": {"steps": TRAINING_STEPS}}
        return site.request(f"/models/{self.kind}", name=self.label, **given)

    def page(self, site: Site, page, run: int) -> None:
        page.goto(f"/models/new/?kind={self.kind}&modality=CT")
        wanted = site.two_scans(self.size)
        for box in page.locator("[name=volumes]").all():
            box.set_checked(box.get_attribute("value") in wanted)
        _name_and_steps(page, self.label)


class TrainXray(TrainRegistration):
    label, kind, settings = f"Train an X-ray model, {TRAINING_STEPS} steps", "xray", XrayTraining


LEARNED = (LearnedRegister, LearnedLocate, Train, TrainRegistration, TrainXray)
