from django.apps import AppConfig
from django.contrib.auth.signals import user_logged_in


class AccountsConfig(AppConfig):
    name = "isowarp_platform.accounts"

    def ready(self) -> None:
        from isowarp_platform.accounts import sessions

        user_logged_in.connect(sessions.begin)
