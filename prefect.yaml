# `nightscore setup` creates the two work pools and applies this file; after that,
# `prefect deploy --all` does too. Workers need nightscore installed, and pull no code.
name: nightscore
pull: []

# The schedules come from the settings nightly_cron, retrain_cron, digest_cron and time_zone.
build:
  - nightscore.flows.deployments.schedules:
      id: settings

# There are no concurrency limits, since a dead worker would keep its slot. Postgres locks
# provide mutual exclusion.
deployments:
  - name: scheduled
    entrypoint: nightscore.flows.nightly.nightly
    work_pool: &cpu
      name: nightscore-cpu
    schedules:
      - slug: nightly
        cron: "{{ settings.nightly_cron }}"
        timezone: "{{ settings.time_zone }}"

  - name: manual
    entrypoint: nightscore.flows.score.score
    work_pool: *cpu

  - name: scheduled
    description: Train if enough labels are new. The candidate goes live only if it is better.
    entrypoint: nightscore.flows.retrain.retrain
    work_pool: *cpu
    schedules:
      - slug: retrain
        cron: "{{ settings.retrain_cron }}"
        timezone: "{{ settings.time_zone }}"

  - name: manual
    description: Train now. The candidate goes live only if it is better.
    entrypoint: nightscore.flows.retrain.retrain
    work_pool: *cpu
    parameters:
      force: true

  - name: scheduled
    description: Send the report to the alert URLs.
    entrypoint: nightscore.flows.digest.digest
    work_pool: *cpu
    schedules:
      - slug: digest
        cron: "{{ settings.digest_cron }}"
        timezone: "{{ settings.time_zone }}"
        active: "{{ settings.is_digest_active }}"

  # With NIGHTSCORE_USE_GPU_POOL=true the flows above delegate scoring and training to these two,
  # and fail if no worker accepts the run.
  - name: gpu
    entrypoint: nightscore.flows.score.score_on_gpu
    work_pool: &gpu
      name: nightscore-gpu

  - name: gpu
    entrypoint: nightscore.flows.retrain.train_on_gpu
    work_pool: *gpu
