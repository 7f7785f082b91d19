"""Years of simulated work, by bulk insert: rows without files, and audit events without a valid chain."""

import json
from collections import defaultdict
from datetime import timedelta
from random import Random
from uuid import UUID

from django.db import connection
from django.utils import timezone

from isowarp_platform.accounts.models import Role, User
from isowarp_platform.audit.models import Event
from isowarp_platform.jobs.models import Job
from isowarp_platform.network.models import Destination, Sending
from isowarp_platform.notices.models import Notice
from isowarp_platform.patients.models import Patient, Series, Study, Upload, Volume
from isowarp_platform.registrations.models import Registration
from isowarp_platform.results.models import Result, Use
from isowarp_platform.reviews.models import Decision
from tests.support.platform import add_user

SPAN = timedelta(days=3 * 365)
RESULTS_FOR_A_PATIENT = 2
SLICES = [["f" * 64, 0]] * 100
MEASUREMENTS = [{"name": "m", "label": "A measurement", "state": "measured", "value": 0.5, "note": "n" * 60}] * 12
KINDS = {"viewed": 60, "listed": 10, "signed_in": 8, "job_succeeded": 8, "files_archived": 8, "downloaded": 6}


class Crowd:
    """`Crowd(site).add_patients(n)`. One patient in ten belongs to the other department."""

    def __init__(self, site, seed=0):
        self.site, self.random, self.rows = site, Random(seed), defaultdict(list)
        self.start = timezone.now() - SPAN - timedelta(days=10)
        names = [f"physicist-{seed}-{number}" for number in range(3)]
        self.reviewers = [site.reviewer, *(add_user(site.department, name, Role.REVIEWER) for name in names)]
        self.destination = Destination.objects.create(department=site.department, name=f"TPS {seed}", port=104)

    def add_patients(self, count):
        for number in range(count):
            self._patient(number, self.start + SPAN * number / count)
        for model, rows in self.rows.items():
            model.objects.bulk_create(rows, batch_size=500)
        self.rows.clear()

    def add_events(self, count):
        patients = list(Patient.objects.order_by("created_at").values_list("id", "department_id"))
        users = list(User.objects.values_list("id", flat=True))
        kinds = self.random.choices(list(KINDS), KINDS.values(), k=count)
        first, when = Event.objects.latest("sequence").sequence + 1, connection.ops.adapt_datetimefield_value

        def event(index):
            patient, department = patients[
                index * len(patients) // count - self.random.randrange(min(9, len(patients)))
            ]
            actor, time = self.random.choice(users).hex, when(self.start + SPAN * (index / count))
            if kinds[index] in ("listed", "signed_in"):
                return first + index, time, kinds[index], actor, department.hex, None, "user", actor
            return first + index, time, kinds[index], actor, department.hex, patient.hex, "patient", patient.hex

        columns = "sequence, time, kind, actor_id, department_id, patient_id, subject_type, subject_id, details, hash"
        insert = f"INSERT INTO audit_event ({columns}) VALUES ({'%s, ' * 8}'{json.dumps({})}', '{'0' * 64}')"
        with connection.cursor() as cursor:
            cursor.executemany(insert, map(event, range(count)))

    def _add(self, model, at, **fields):
        self.rows[model].append(row := model(id=UUID(int=self.random.getrandbits(128)), created_at=at, **fields))
        return row

    def _job(self, at, kind, department, **fields):
        done = {"state": "succeeded", "sent_at": at, "finished_at": at, "requested_by": self.site.uploader}
        job = self._add(Job, at, kind=kind, department=department, **done, **fields)
        self._add(Notice, at, user=self.site.admin, job=job, kind="ready", read_at=at)
        return job

    def _requested(self, model, at, kind, department, patient, /, **fields):
        job = self._job(at, kind, department, patient=patient)
        job.subject_id = (row := self._add(model, at, job=job, **fields)).id
        return row

    def _patient(self, number, at):
        department = self.site.other_department if number % 10 == 9 else self.site.department
        name, dicom_id = f"Phantom^Number {number}", f"SIM-{number:05}"
        text = f"{dicom_id} {name}".casefold()
        patient = self._add(Patient, at, department=department, name=name, dicom_id=dicom_id, search_text=text)
        self._requested(Upload, at, "staging", department, None, department=department, created_by=self.site.uploader)
        study = self._add(Study, at, patient=patient, uid="1.2")
        shape = {"shape": [100, 512, 512], "spacing_mm": [2, 1, 1], "slices": SLICES, "modality": "CT"}
        series = [self._add(Series, at, study=study, uid=uid, is_image=True, description="Simulated") for uid in "12"]
        fixed, moving = (self._add(Volume, at, series=one, patient=patient, **shape) for one in series)
        for _ in range(RESULTS_FOR_A_PATIENT):
            method = {"name": self.random.choice(["deformable", "deformable", "rigid", "demons"])}
            pair = {"patient": patient, "fixed": fixed, "moving": moving, "method": method}
            self._result(self._requested(Registration, at, "registration", department, patient, **pair))

    def _result(self, request):
        at, error_mm = request.created_at, self.random.lognormvariate(0.3, 0.6)
        proposed = "pass" if error_mm < 2 else "review" if error_mm < 3.5 else "fail"
        signed = {"input_hashes": {}, "file_hashes": {}, "measurements": MEASUREMENTS, "details": {"n": "n" * 800}}
        scored = {"proposed_verdict": proposed, "predicted_error_mm": error_mm, "method": request.method["name"]}
        whose = {"job": request.job, "patient": request.patient, "kind": "registration", "settings": request.method}
        result = self._add(Result, at, status="succeeded", **whose, **signed, **scored)
        if len(self.rows[Result]) % 50 == 1:
            return
        accepted = error_mm * self.random.lognormvariate(0, 0.4) < 3.2
        verdicts = ["accepted", "withdrawn"][: 1 + (self.random.random() < 0.02)] if accepted else ["rejected"]
        for number, verdict in enumerate(verdicts, start=1):
            at += timedelta(hours=self.random.lognormvariate(1, 1))
            result.review_state, result.permitted_uses = verdict, Use.values if verdict == "accepted" else []
            terms = {"level": 1, "permitted_uses": Use.values} if verdict == "accepted" else {"comment": "Simulated."}
            if verdict == "accepted" and proposed == "fail":
                terms["override_reason"] = "Simulated: the error lies far from the target."
            reviewer = self.random.choice(self.reviewers)
            self._add(Decision, at, result=result, number=number, reviewer=reviewer, verdict=verdict, **terms)
        if accepted and self.random.random() < 0.5:
            sent = {"result": result, "destination": self.destination, "requested_by": self.site.uploader}
            self._requested(Sending, at, "sending", request.patient.department, request.patient, **sent)
