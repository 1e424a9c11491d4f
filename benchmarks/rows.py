"""A row of the benchmark's table."""

Row = tuple[str, str, str, str]


def row(name: str, ours: float, other: float | None = None, lower_wins: bool = False) -> Row:
    def show(value: float) -> str:
        return f"{value:.0f}" if value >= 100 else f"{value:.3g}"

    if other is None:
        return name, show(ours), "", ""
    above, below = (other, ours) if lower_wins else (ours, other)
    return name, show(ours), show(other), f"{above / below:.2f}×" if below else ""
