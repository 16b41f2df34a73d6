"""Format an error as JSON, for the command line and the server."""

from port.core.errors import PortError

_LONGEST = 2000


def error_json(error: PortError) -> dict[str, dict[str, str]]:
    def bounded(text: str) -> str:
        # A file name that is not valid text must not break the reply that reports it.
        text = text.encode(errors="backslashreplace").decode()
        return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."

    cause, remedy = bounded(error.cause), bounded(error.remedy)
    return {"error": {"code": error.code, "message": cause, "remedy": remedy}}
