"""The form that trains each kind of model, in the order in which they are offered."""

from isowarp_web.forms.trainings import MotionTrainingForm, RegistrationTrainingForm, TrainingForm
from isowarp_web.forms.xray_training import XrayTrainingForm

_FORMS: tuple[type[TrainingForm], ...] = (RegistrationTrainingForm, MotionTrainingForm, XrayTrainingForm)
TRAINING_FORMS = {form.kind.name: form for form in _FORMS}
