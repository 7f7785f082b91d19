from django.apps import AppConfig


class MotionConfig(AppConfig):
    name = "isowarp_platform.motion"

    def ready(self) -> None:
        from isowarp_platform.jobs.services import job_ended
        from isowarp_platform.motion.streams import drop_frames

        job_ended.connect(drop_frames)
