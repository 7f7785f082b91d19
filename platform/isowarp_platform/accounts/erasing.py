"""Erasing a patient."""

from django.dispatch import Signal

patient_erasing = Signal()
"""Sent with `patient=` inside the erasure's transaction, before any row is deleted.

Afterwards every row that reaches the patient through foreign keys is deleted, whatever its `on_delete` says, except
that a `SET_NULL` key is only emptied and a `DO_NOTHING` key is left. Each deleted row's `folder` goes too. A receiver
does what its app needs beyond that, and may refuse the erasure with an `InputError`. It deletes no file itself, as the
transaction may yet fail: it returns the paths under the data folder that must go too, or None.
"""
