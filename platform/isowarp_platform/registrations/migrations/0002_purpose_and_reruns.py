import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("registrations", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="registration",
            name="accuracy_mm",
            field=models.FloatField(blank=True, default=None, help_text="The accuracy that the use needs.", null=True),
        ),
        migrations.AddField(
            model_name="registration",
            name="intended_use",
            field=models.CharField(
                blank=True,
                choices=[
                    ("viewing", "Visual comparison"),
                    ("contouring", "Contouring"),
                    ("dose", "Dose warping and accumulation"),
                    ("positioning", "Positioning and motion"),
                ],
                default="",
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="registration",
            name="rerun_of",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="reruns",
                to="registrations.registration",
            ),
        ),
    ]
