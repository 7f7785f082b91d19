import uuid

import django.utils.timezone
from django.db import migrations, models

KINDS = {
    "couch": ["location"],
    "stream": ["stream"],
    "uploads": ["staging", "histograms"],
    "sending": ["sending"],
    "batch": ["calibration", "atlas_import", "atlas_validation", "atlas_registration"],
    "training": ["training"],
}


def sort_into_queues(apps, schema_editor):  # type: ignore[no-untyped-def]
    jobs = apps.get_model("jobs", "Job").objects.using(schema_editor.connection.alias)
    for queue, kinds in KINDS.items():
        jobs.filter(kind__in=kinds).update(queue=queue)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0004_more_kinds")]

    operations = [
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("host", models.CharField(max_length=255)),
                ("scope", models.CharField(max_length=32)),
                ("pid", models.PositiveIntegerField()),
                ("queues", models.JSONField()),
                ("device", models.CharField(blank=True, max_length=200)),
                ("version", models.CharField(max_length=40)),
                ("seen_at", models.DateTimeField()),
                ("clock_ahead_s", models.FloatField(default=0)),
            ],
            options={"abstract": False},
        ),
        migrations.AddField(
            model_name="job",
            name="queue",
            field=models.CharField(
                choices=[
                    ("couch", "Couch"),
                    ("stream", "Stream"),
                    ("uploads", "Uploads"),
                    ("sending", "Sending"),
                    ("routine", "Routine"),
                    ("batch", "Batch"),
                    ("training", "Training"),
                ],
                default="routine",
                max_length=20,
            ),
        ),
        migrations.AddField(model_name="job", name="device", field=models.CharField(blank=True, max_length=200)),
        migrations.AddField(
            model_name="job",
            name="setbacks",
            field=models.PositiveIntegerField(default=0, help_text="Attempts that the database broke off, likewise."),
        ),
        migrations.AddField(model_name="job", name="worker_scope", field=models.CharField(blank=True, max_length=32)),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["state", "queue", "department", "created_at"], name="job_waiting"),
        ),
        migrations.AddIndex(
            model_name="job", index=models.Index(fields=["queue", "department", "started_at"], name="job_last_turn")
        ),
        migrations.AddIndex(model_name="job", index=models.Index(fields=["finished_at"], name="job_finished")),
        migrations.RunPython(sort_into_queues, migrations.RunPython.noop),
    ]
