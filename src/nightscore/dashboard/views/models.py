"""The page of model versions, their evaluations and the health checks."""

import streamlit as st

from nightscore.dashboard.components.escaping import escape_markdown
from nightscore.dashboard.components.model_charts import (
    build_confusion_matrix,
    build_curve_with_diagonal,
    build_learning_curve,
    build_length_histogram,
)
from nightscore.dashboard.components.tables import render_table
from nightscore.dashboard.context import get_client
from nightscore.results.registry import ModelVersion


def render_models() -> None:
    """Render the model list, the selected model's evaluation, health and the deployments."""
    client = get_client()
    models = client.list_models()[::-1]
    render_table(models)
    versions = [model.model_version for model in models]
    live_index = next(index for index, model in enumerate(models) if model.live)
    _render_evaluation(client.get_model(st.selectbox("Model", versions, live_index, width=200)))

    st.subheader("Latest health check", anchor=False)
    if measurements := client.list_source_health():
        render_table(measurements)
    else:
        st.caption("A source is checked once 50 of its reviews have been scored.")
    st.subheader("Review lengths", anchor=False)
    if bins := client.get_length_histogram():
        st.altair_chart(build_length_histogram(bins))
    else:
        st.caption("No review has been scored.")
    st.subheader("Deployments", anchor=False)
    render_table(client.list_deployments())


def _render_evaluation(model: ModelVersion) -> None:
    if (metrics := model.metrics) is None:
        st.info(
            "This model was not evaluated on your reviews. A model that is trained here shows its "
            "learning curve, ROC, confusion matrix, calibration and worst errors."
        )
        return
    if model.verdict:
        st.caption(escape_markdown(model.verdict.reason))
    values = {
        "Balanced accuracy": metrics.balanced_accuracy,
        "AUC": metrics.auc,
        "Calibration error": metrics.ece,
        "Sensitivity": metrics.sensitivity,
        "Specificity": metrics.specificity,
    }
    for column, (label, value) in zip(st.columns(len(values)), values.items(), strict=True):
        column.metric(label, None if value is None else f"{value:.3f}", border=True)
    charts = (
        ("Learning curve", build_learning_curve(model.learning_curve)),
        ("Confusion matrix", build_confusion_matrix(metrics.confusion)),
        (
            "ROC",
            build_curve_with_diagonal(metrics.roc, "false_positive_rate", "true_positive_rate"),
        ),
        (
            "Calibration",
            build_curve_with_diagonal(metrics.calibration, "probability", "share_positive"),
        ),
    )
    for column, (title, chart) in zip([*st.columns(2), *st.columns(2)], charts, strict=True):
        column.subheader(title, anchor=False)
        column.altair_chart(chart)
    for title, rows in (("By source", metrics.by_source), ("Worst errors", metrics.worst_errors)):
        if rows:
            st.subheader(title, anchor=False)
            render_table(rows)
