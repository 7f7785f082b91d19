from pathlib import Path
from uuid import UUID

from django.db import models

from isowarp.settings.segmentation import FUSION_LABELS, MultiAtlas, name_key
from isowarp_platform import storage
from isowarp_platform.accounts.models import Department, User
from isowarp_platform.entity import Entity
from isowarp_platform.jobs.models import Job
from isowarp_platform.patients.models import Volume
from isowarp_platform.radiotherapy.models import Structure
from isowarp_platform.results.models import Computation

MAX_NAME_LENGTH = 64
"""As long as DICOM lets a structure's name be."""


class Library(Entity):
    department = models.ForeignKey(Department, models.PROTECT, related_name="+")
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    shared_with = models.ManyToManyField(Department, related_name="+", help_text="They may segment with it.")
    atlases_added = models.PositiveIntegerField(default=0, help_text="So that no number is given out twice.")

    class Meta:
        ordering = ["name", "created_at"]
        constraints = [models.UniqueConstraint(fields=["department", "name"], name="library_name_once")]

    @property
    def current(self) -> "Version":
        """There is always one: a new library starts with an empty version 0."""
        prefetched: list[Version] = vars(self).get("newest", [])
        return prefetched[0] if prefetched else self.versions.latest("number")


class Atlas(Entity):
    """A patient's volume and structures, or two imported files. It never changes, and goes with its patient."""

    library = models.ForeignKey(Library, models.PROTECT, related_name="atlases")
    number = models.PositiveIntegerField(help_text="All that results and other departments know it by.")
    kind = models.CharField(max_length=16, blank=True, help_text="Its modality. Empty: not CT, as far as is known.")
    structure_names = models.JSONField(help_text="As its own files spell them.")
    sha256 = models.CharField(max_length=64, help_text="Of its image and structures.")

    volume = models.ForeignKey(Volume, models.PROTECT, null=True, related_name="+")
    structures = models.ManyToManyField(Structure, related_name="+")

    file_name = models.TextField(blank=True, help_text="What the imported files were called.")
    file_hashes = models.JSONField(default=dict, help_text="By name in its folder: image.nii.gz and labels.nii.gz.")
    label_names = models.JSONField(default=dict, help_text="The names that the import gave to label values.")

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["library", "number"], name="atlas_number_once")]

    @property
    def label(self) -> str:
        return f"Atlas {self.number}"

    @property
    def folder(self) -> Path:
        """Its imported files, and what can be made again: its prepared form and its registrations."""
        return storage.folder("atlases", self.id)

    def registrations_folder(self, target_id: UUID) -> Path:
        """Its registrations to one patient's scans, or to one imported atlas."""
        return self.folder / "registrations" / str(target_id)


class Version(Entity):
    """A library as it stood after one change. Only an erasure alters it, by taking an atlas away."""

    library = models.ForeignKey(Library, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField()
    atlases = models.ManyToManyField(Atlas, related_name="versions")
    atlas_count = models.PositiveIntegerField(help_text="As it was made.")
    names = models.JSONField(help_text="From the `name_key` of a name in an atlas to the library's; empty leaves out.")
    change = models.TextField()
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    sha256 = models.CharField(max_length=64)

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["library", "number"], name="library_version_once")]

    @property
    def label(self) -> str:
        return f"{self.library.name}, version {self.number}"

    @property
    def intact(self) -> bool:
        return self.atlases.count() == self.atlas_count

    def name_for(self, own_name: str) -> str:
        return str(self.names.get(name_key(own_name), ""))

    def structures_of(self, atlas: Atlas) -> list[str]:
        """By the library's names."""
        return list(dict.fromkeys(filter(None, map(self.name_for, atlas.structure_names))))


class Import(Entity):
    library = models.ForeignKey(Library, models.PROTECT, related_name="imports")
    job = models.OneToOneField(Job, models.PROTECT, related_name="+")

    @property
    def folder(self) -> Path:
        """Holds the zip until its job has dealt with it, or `expiry` gives up on a retry."""
        return storage.folder("atlas-imports", self.id)

    @property
    def archive(self) -> Path:
        return self.folder / "atlases.zip"


class Validation(Entity):
    """A leave-one-out validation of one version. Its findings know the atlases only by number."""

    version = models.ForeignKey(Version, models.PROTECT, related_name="validations")
    job = models.OneToOneField(Job, models.PROTECT, related_name="+")
    settings = models.JSONField()
    file_hashes = models.JSONField(default=dict, help_text="Empty until the job has succeeded.")

    class Meta:
        ordering = ["-created_at"]

    @property
    def method(self) -> MultiAtlas:
        return MultiAtlas.from_record(self.settings)

    @property
    def folder(self) -> Path:
        return storage.folder("validations", self.id)


class Segmentation(Computation):
    page_name = "segmentation"
    related = ("volume__series", "version__library")

    volume = models.ForeignKey(Volume, models.PROTECT, related_name="+")
    version = models.ForeignKey(Version, models.PROTECT, related_name="+")
    settings = models.JSONField()

    @property
    def method(self) -> MultiAtlas:
        return MultiAtlas.from_record(self.settings)

    @property
    def fusion_label(self) -> str:
        return FUSION_LABELS[self.method.fusion]
