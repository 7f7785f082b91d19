from django.apps import AppConfig


class ProtocolsConfig(AppConfig):
    name = "isowarp_platform.protocols"

    def ready(self) -> None:
        from isowarp_platform.jobs.services import job_ended
        from isowarp_platform.patients.services import gaps_accepted
        from isowarp_platform.protocols import running

        job_ended.connect(running.follow_job)
        gaps_accepted.connect(running.follow_release)
