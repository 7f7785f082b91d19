from django.apps import AppConfig
from django.contrib.auth.signals import user_logged_in, user_logged_out, user_login_failed
from django.db.models.signals import post_init, post_migrate


class AuditConfig(AppConfig):
    name = "isowarp_platform.audit"

    def ready(self) -> None:
        from isowarp_platform.audit import noticing, sign_ins, triggers

        post_migrate.connect(triggers.install, sender=self)
        post_init.connect(noticing.loaded, sender="patients.Patient")
        user_logged_in.connect(sign_ins.signed_in)
        user_logged_out.connect(sign_ins.signed_out)
        user_login_failed.connect(sign_ins.failed)
