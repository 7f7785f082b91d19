import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("learning", "0001_initial"),
        ("registrations", "0002_purpose_and_reruns"),
    ]

    operations = [
        migrations.AddField(
            model_name="registration",
            name="model",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="learning.modelversion"
            ),
        ),
    ]
