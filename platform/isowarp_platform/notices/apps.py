from django.apps import AppConfig


class NoticesConfig(AppConfig):
    name = "isowarp_platform.notices"

    def ready(self) -> None:
        from isowarp_platform.jobs.services import job_ended
        from isowarp_platform.notices.services import tell_of_job

        job_ended.connect(tell_of_job)
