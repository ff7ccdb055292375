import pytest


@pytest.fixture
def session(logic, monkeypatch):
    from segment_comparison.panel.state import inputs as watch
    from segment_comparison.panel.state.session import Session

    monkeypatch.setattr(watch, "QUIET_S", 0.0)
    made = Session(logic)
    made.set_on_screen(True)
    yield made
    made.close()
