import ipaddress

from django.core.exceptions import ValidationError
from django.core.validators import DomainNameValidator, MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from pydicom.uid import UID

from isowarp_platform.accounts.models import Department, User
from isowarp_platform.entity import Entity
from isowarp_platform.jobs.models import Job
from isowarp_platform.patients.models import Upload
from isowarp_platform.results.models import Result, Use

validate_ae_title = RegexValidator(r"\A[ -\[\]-~]{1,16}\Z", "Use 1 to 16 ASCII characters, and no backslash.")


def validate_host(host: str) -> None:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        try:
            # The validator asks for a top-level domain, which machines inside a hospital often lack.
            DomainNameValidator(accept_idna=False)(f"{host}.local")
        except ValidationError:
            raise ValidationError("Enter a host name or an IP address, without a port or scheme.") from None


class Node(Entity):
    """Another system on the hospital's network. A removed one stays, because uploads and sendings name it."""

    department = models.ForeignKey(Department, models.PROTECT, related_name="+")
    name = models.CharField(max_length=100)
    ae_title = models.CharField("AE title", max_length=16, validators=[validate_ae_title])
    removed = models.BooleanField(default=False)

    class Meta:
        abstract = True


class Caller(Node):
    """A system that may send to us by C-STORE. Its AE title and address together decide the department."""

    address = models.GenericIPAddressField(unpack_ipv4=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["ae_title", "address"],
                condition=models.Q(removed=False),
                name="caller_once",
                violation_error_message="A caller with that AE title and address exists already.",
            )
        ]

    @property
    def endpoint(self) -> str:
        return f"{self.ae_title} at {self.address}"


class Destination(Node):
    """A system to which a department's accepted results may be sent."""

    host = models.CharField(max_length=253, validators=[validate_host])
    port = models.PositiveIntegerField(validators=[MinValueValidator(1), MaxValueValidator(65535)])

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["department", "name"],
                condition=models.Q(removed=False),
                name="destination_once",
                violation_error_message="The department has a destination with that name already.",
            )
        ]

    @property
    def endpoint(self) -> str:
        return f"{self.ae_title} at {self.host} port {self.port}"


class Delivery(Entity):
    """An upload that arrives over the network. Its sender never says when it is complete, so silence ends it."""

    upload = models.OneToOneField(Upload, models.CASCADE, related_name="delivery")
    caller = models.ForeignKey(Caller, models.PROTECT, null=True, related_name="deliveries", help_text="For C-STORE.")
    due_at = models.DateTimeField(null=True, db_index=True, help_text="When to stage it; empty once it has ended.")


class Sending(Entity):
    """A request to send one result to one destination. Its job says how that went."""

    result = models.ForeignKey(Result, models.PROTECT, related_name="sendings")
    destination = models.ForeignKey(Destination, models.PROTECT, related_name="sendings")
    requested_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    job = models.OneToOneField(Job, models.PROTECT, related_name="+")
    use = models.CharField(max_length=20, choices=Use, blank=True, help_text="What it is for, if the user said.")


class SentFile(Entity):
    """One object that a destination confirmed, whatever became of the rest of its sending."""

    sending = models.ForeignKey(Sending, models.PROTECT, related_name="files")
    endpoint = models.TextField(help_text="Where it went; the destination may have been edited since.")
    sop_class_uid = models.TextField()
    sop_instance_uid = models.TextField()
    sha256 = models.CharField(max_length=64)
    warning = models.TextField(blank=True, help_text="What the destination says it changed or left out.")

    class Meta:
        ordering = ["created_at"]

    @property
    def kind(self) -> str:
        return UID(self.sop_class_uid).name.removesuffix(" Storage")
