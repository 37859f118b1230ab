"""How MLflow's UI first shows a job. Unlike its neighbours, this imports no MLflow."""

import json

MODEL_TRAINING = {"mlflow.experimentKind": "custom_model_development"}
# MLflow shows no metric until asked, so each experiment holds a saved view that links name.
BEST_FIRST = {
    "orderByKey": "metrics.`score`",
    "orderByAsc": True,
    "selectedColumns": [
        "metrics.`score`",
        "metrics.`partial_score`",
        "tags.`state`",
        "tags.`reason`",
    ],
}
JOB_VIEW = MODEL_TRAINING | {"mlflow.sharedViewState.best-first": json.dumps(BEST_FIRST)}


def page(experiment_id: str | None) -> str:
    """The path of a job's runs. Without `workflowType`, MLflow opens on language models."""
    runs = f"/{experiment_id}/runs?viewStateShareKey=best-first&" if experiment_id else "?"
    return f"/#/experiments{runs}workflowType=machine_learning"
