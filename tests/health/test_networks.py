import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from meshnode.errors import InputError
from meshnode.policies.labelling import Asker, Wearer

TOPOLOGIES = Path(__file__).parents[2] / "topology"
ONE_WEARER = {"data.test_subjects": [6]}


@pytest.fixture
def launch(chaos_run):
    def run(name, changes=None, faults=(), inline=True, **options):
        topology, plan = TOPOLOGIES / f"{name}.toml", {"faults": list(faults)}
        return chaos_run(topology, set=changes, chaos=plan, inline=inline, **options)

    return run


def marks(run, name):
    return run.table("marks").filter(mark=name)


def events(run, name):
    lines = map(json.loads, (run.folder / "events.jsonl").read_text().splitlines())
    return [line for line in lines if line["event"] == name]


def test_the_patch_estimates_a_synthetic_wearer_and_says_so(launch):
    run = launch("patch", steps=900, inline=False)
    summary, steps = run.summary, run.table("steps")
    assert summary["r2"] > 0.8
    assert summary["kcal"] == pytest.approx(summary["true_kcal"], rel=0.1)
    assert marks(run, "kcal")["value"][-1] == int(summary["kcal"])
    error = steps["value"].clip(0) - steps["truth"]
    assert summary["rmse_w"] == pytest.approx((error**2).mean() ** 0.5)
    assert summary["trained_on"] == "synthetic data"
    assert {"hr_bpm", "movement_index"} <= set(summary["inputs"].split(", "))


def test_a_stuck_lead_gives_no_estimate_and_a_restart_keeps_the_kcal_at_any_window(launch):
    faults = [
        {"kind": "stuck_sensor", "target": "patch", "step": 100, "duration_s": 40},
        {"kind": "kill", "target": "phone", "step": 200, "duration_s": 20},
    ]
    changes = {"radio.loss": 0.3}
    run, stepped = (launch("patch", changes, faults, steps=400, window=w) for w in (240, 7))
    assert run.summary["digest"] == stepped.summary["digest"]
    for steps in (marks(run, "hr_bpm")["step"], run.table("decisions")["step"]):
        assert not steps.is_between(102, 140).any()
        assert steps.is_between(141, 160).any()
    assert len(events(run, "no_heart_rate")) == 1
    assert marks(run, "kcal")["value"][-1] == int(run.summary["kcal"])


def test_a_real_record_runs_with_a_model_of_heart_rate_alone(launch, real_data):
    record = {"data.dataset": "wfdb", "data.path": str(real_data("mitdb") / "100")}
    with pytest.raises(InputError, match="needs movement_index"):
        launch("patch", record)
    table = {"workload.table_path": str(real_data("expenditure") / "weee_rows.csv")}
    run = launch("patch", record | table | {"workload.estimator": "genetic"}, steps=120)
    assert marks(run, "hr_bpm")["value"].mean() == pytest.approx(74, abs=2)
    assert 40 < run.table("decisions")["value"].mean() < 300
    assert run.summary["rmse_w"] is None


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("patch", {"policy.name": "always"}, "patch"),
        ("patch", {"workload.mass_kg": 70_000}, "mass_kg"),
        ("patch", {"data.dataset": "wfdb"}, "data.path"),
        ("three_node", {"policy.name": "learning"}, "stream"),
        ("stream", {"cluster.head": "energy"}, "sink"),
        ("stream", {"policy.label_budget": 5}, "share"),
        ("stream", {"policy.learner": "oracle"}, "hoeffding"),
    ],
)
def test_bad_settings_are_refused(launch, name, changes, cause):
    with pytest.raises(InputError, match=cause):
        launch(name, changes)


def test_a_table_of_other_sensors_is_refused(launch, tmp_path):
    (tmp_path / "thigh.csv").write_text("person,cycle_s,mass_kg,ee_w\na,1,70,300\nb,1,60,250\n")
    with pytest.raises(InputError, match="needs cycle_s"):
        launch("patch", {"workload.table_path": str(tmp_path / "thigh.csv")})


def test_labels_halve_a_new_wearers_errors(launch, real_data):
    dsads = ONE_WEARER | {"data.dataset": "dsads", "data.path": str(real_data("dsads.zip"))}
    frozen = launch("stream", dsads | {"policy.name": "always"}).summary
    learning = launch("stream", dsads).summary
    assert 0.04 < learning["labels"] / learning["steps"] <= 0.05
    assert learning["late_error_rate"] <= frozen["late_error_rate"] / 2


def test_without_labels_the_recogniser_is_the_shipped_one(launch):
    lossless = ONE_WEARER | {"radio.loss": 0.0}
    frozen = launch("stream", lossless | {"policy.name": "always"}, steps=400)
    idle = launch("stream", lossless | {"policy.label_budget": 0}, steps=400)
    assert idle.table("steps").equals(frozen.table("steps"))


def test_drift_is_logged_and_a_restarted_learner_resumes_at_any_window(launch):
    changes = ONE_WEARER | {"radio.loss": 0.2}
    learning = changes | {"policy.label_budget": 0.5}
    broken = [
        {"kind": "stuck_sensor", "target": "wrist", "step": 300},
        {"kind": "silent_sensor", "target": "ankle", "step": 300},
    ]
    killed = [*broken, {"kind": "kill", "target": "sink", "step": 535, "duration_s": 5}]
    whole = launch("stream", learning, broken, steps=600, window=7)
    restarted = launch("stream", learning, killed, steps=600, inline=False)
    frozen = launch("stream", changes | {"policy.name": "always"}, broken, steps=600)
    for table in ("steps", "marks", "frames"):
        before = [run.table(table).filter(pl.col("step") < 530) for run in (whole, restarted)]
        assert before[0].equals(before[1])
    after = [run.table("steps")["value"][543:550].to_list() for run in (whole, restarted, frozen)]
    assert after[0] == after[1] != after[2]
    assert marks(whole, "label")["step"].min() == 70
    assert events(whole, "drift")[0]["step"] > 300


def test_a_learner_from_river_runs_on_selected_features(launch):
    changes = ONE_WEARER | {"features.select": "cfs", "policy.learner": "active"}
    summary = launch("stream", changes, steps=300).summary
    assert summary["accuracy"] > 0.5
    assert 0 < summary["labels"] <= 15


def test_selection_saves_bytes_and_energy_under_another_policy(launch):
    changes = ONE_WEARER | {"policy.name": "always"}
    whole, half = (
        launch("stream", changes | {"features.select": select}, steps=400).summary
        for select in ("none", "apso")
    )
    assert whole["bytes_on_air"] - half["bytes_on_air"] >= 400 * 135
    assert half["projected_lifetime_s"] > whole["projected_lifetime_s"]
    assert half["accuracy"] > whole["accuracy"] - 0.05


def test_the_wearer_answers_late_and_keeps_the_budget_whatever_is_asked():
    asker, wearer = Asker(1.0, active=False, seed=0), Wearer(0.1, delay_s=5)
    wearer.remember(0, list(range(60)))
    for step in range(60):
        asker.consider([step], np.zeros((1, 1)), np.array([[0.5, 0.5]]))
    wearer.ask(60, asker.request(60))
    sent = {step: frame for step in range(60, 200) if (frame := wearer.answer(step, True))}
    assert list(sent) == list(range(65, 71))
    assert all(seen.step == label for seen, label in map(asker.answered, sent.values()))
    assert asker.answered(sent[65]) is None
