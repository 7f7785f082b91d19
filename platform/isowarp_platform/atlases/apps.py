from django.apps import AppConfig


class AtlasesConfig(AppConfig):
    name = "isowarp_platform.atlases"

    def ready(self) -> None:
        from isowarp_platform.accounts.erasing import patient_erasing
        from isowarp_platform.atlases import erasing

        patient_erasing.connect(erasing.patient_erasing)
