import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("learning", "0001_initial"), ("xrays", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="location",
            name="model",
            field=models.ForeignKey(
                help_text="To match contours.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="learning.modelversion",
            ),
        ),
    ]
