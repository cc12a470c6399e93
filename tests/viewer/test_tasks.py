"""The window says what the open scan can do, and leads there."""

from dti_uncertainty.viewer.offers import Offer, sorted_into_menus


def test_each_task_is_one_click_from_the_open_scan(window):
    tasks = window.load.tasks
    assert not tasks.isVisible()
    window.open_sample("trace")
    assert [kind for kind, one in tasks.buttons.items() if one.isVisible()] == ["bootstrap", "points", "plan"]
    assert "cannot analyse a heart or test a faster protocol" in tasks.obstacles.plain
    window.open_sample("body")
    assert not tasks.obstacles.isVisible()
    for panel in (window.heart, window.bias, window.masks, window.points, window.bootstrap.plan):
        window.load.bring_forward()
        window.wait_until(lambda: not tasks.visibleRegion().isEmpty(), seconds=10)
        window.press(tasks.buttons[panel.kind])
        window.wait_until(panel.is_in_front, seconds=10)


def test_the_main_maps_come_first_and_none_is_lost():
    roles = ["md_se", "md", "md_low", "eigenvalue_1", "fa_bias", "e2a", "helix_angle"]
    menus = sorted_into_menus([Offer(role, role, dict) for role in roles])
    assert {heading: [offer.role for offer in offers] for heading, offers in menus.items()} == {
        "": ["helix_angle", "e2a", "md"],
        "Standard errors": ["md_se"],
        "95% limits": ["md_low"],
        "Other maps": ["eigenvalue_1", "fa_bias"],
    }
