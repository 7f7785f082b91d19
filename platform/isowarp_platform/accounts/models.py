from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.core.validators import MaxValueValidator
from django.db import models
from django.db.models.functions import Lower

from isowarp_platform.entity import Entity

MAX_RETENTION_YEARS = 150


class Role(models.TextChoices):
    UPLOADER = "uploader"
    REVIEWER = "reviewer"
    AUDITOR = "auditor"
    ADMIN = "admin"


class Department(Entity):
    name = models.CharField(max_length=100)
    retention_years = models.PositiveSmallIntegerField(
        default=0,
        validators=[MaxValueValidator(MAX_RETENTION_YEARS)],
        help_text="No patient can be erased until this long after the last addition to their record.",
    )

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                Lower("name"), name="department_name", violation_error_message="A department has that name already."
            )
        ]

    def __str__(self) -> str:
        return self.name


class User(Entity, AbstractBaseUser):
    """A person. There is no superuser: every right comes from a role in a department."""

    username = models.CharField(max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    full_name = models.CharField(max_length=150, blank=True)
    is_active = models.BooleanField(default=True)
    must_change_password = models.BooleanField(default=False, help_text="An admin has seen it, and could sign as them.")
    sso_name = models.CharField(max_length=254, blank=True, help_text="What the identity provider calls them.")
    sso_subject = models.TextField(blank=True, help_text="The issuer and its lasting ID, from the first sign-in on.")

    objects = BaseUserManager()

    USERNAME_FIELD = "username"

    class Meta:
        ordering = ["username"]
        constraints = [
            models.UniqueConstraint(
                Lower("sso_name"),
                condition=~models.Q(sso_name=""),
                name="sso_name_once",
                violation_error_message="Another user has that name at the identity provider.",
            )
        ]

    def __str__(self) -> str:
        return self.full_name or self.username


class Membership(Entity):
    """One role that one user holds in one department."""

    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    department = models.ForeignKey(Department, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "department", "role"], name="membership_once")]


class Token(Entity):
    """A key to the REST API, with its user's rights. Only its hash is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    sha256 = models.CharField(max_length=64, unique=True)
    revoked_at = models.DateTimeField(null=True, blank=True)


class Erasure(Entity):
    """What is left to remove of an erased patient or atlas. Committed with the deletion, so a crash loses no step."""

    department = models.ForeignKey(Department, models.PROTECT, related_name="+")
    paths = models.JSONField(help_text="Files and folders, relative to the data folder.")
    originals = models.JSONField(help_text="The hashes of archived files, which go unless something else holds them.")
    purged = models.BooleanField(default=False, help_text="The files are gone, and the database's free space is wiped.")
