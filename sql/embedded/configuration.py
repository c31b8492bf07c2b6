"""The settings and authentication rules of the embedded server."""

from pathlib import Path

CONFIGURATION_FILE_NAME = "nightscore.conf"
LOOPBACK_ADDRESS = "127.0.0.1"
SUPERUSER = "nightscore"

_FIXED_SETTINGS = """\
shared_buffers = 256MB
work_mem = 32MB
maintenance_work_mem = 256MB
max_wal_size = 4GB
wal_level = minimal
max_wal_senders = 0
max_logical_replication_workers = 0
random_page_cost = 1.1
# A recycled WAL segment keeps its content, which may include erased reviews.
wal_recycle = off
# With these, the WAL writer does a large load's writes and syncs, and its backend never waits.
wal_buffers = 64MB
wal_writer_delay = 20ms
wal_init_zero = off
# The message, details and statement of an error may quote a review. The client receives them.
log_min_messages = log
log_error_verbosity = terse
log_min_error_statement = panic
"""

# Only the owner of the socket directory can connect without a password. A login could write
# to template1, so only the database postgres is reachable through the port.
HBA_RULES = f"""\
local all all trust
host all {SUPERUSER} all reject
host postgres all {LOOPBACK_ADDRESS}/32 scram-sha-256
"""


def configure_new_cluster(data_directory: Path) -> None:
    """Include `CONFIGURATION_FILE_NAME` in the settings."""
    with (data_directory / "postgresql.conf").open("a") as configuration:
        configuration.write(f"include '{CONFIGURATION_FILE_NAME}'\n")


def format_configuration(socket_directory: Path, port: int, is_shared: bool) -> str:
    """Return the content of `CONFIGURATION_FILE_NAME`. Only a shared server listens on TCP."""
    return (
        f"listen_addresses = '{LOOPBACK_ADDRESS if is_shared else ''}'\n"
        f"port = {port}\n"
        f"unix_socket_directories = '{socket_directory}'\n{_FIXED_SETTINGS}"
    )
