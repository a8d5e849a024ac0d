"""The one exception that motevm raises on purpose."""


class MoteError(Exception):
    """A model, an input or a request was refused. The message names the cause."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise MoteError(message)
