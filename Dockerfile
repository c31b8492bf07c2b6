# One image for the Prefect server, the workers and the dashboard.
FROM python:3.14-slim

# "[gpu]" adds the CUDA libraries.
ARG EXTRAS=""
ENV PYTHONUNBUFFERED=1 UV_SYSTEM_PYTHON=1 UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1

WORKDIR /source
COPY requirements.txt pyproject.toml ./
RUN pip install --no-cache-dir uv \
    && uv pip install --constraints requirements.txt --requirements pyproject.toml
COPY . .
RUN uv pip install --constraints requirements.txt ".${EXTRAS}"

RUN useradd --uid 10001 --create-home nightscore \
    && install --directory --owner nightscore --mode 0700 /data /data/inbox
USER 10001
WORKDIR /data
ENV NIGHTSCORE_HOME=/data PREFECT_HOME=/data/prefect
CMD ["nightscore", "--help"]
