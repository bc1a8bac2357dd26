from tests.support.schedulers.device_cases import differences, recorded_cases


def test_every_decision_about_devices_that_was_recorded_from_kube_scheduler_is_matched():
    cases = recorded_cases()
    assert len(cases) >= 100
    assert [each for case in cases for each in differences(case)] == []
