from django.apps import AppConfig


class LearningConfig(AppConfig):
    name = "isowarp_platform.learning"

    def ready(self) -> None:
        from isowarp_platform.accounts.erasing import patient_erasing
        from isowarp_platform.learning.services import forget_patient

        patient_erasing.connect(forget_patient)
