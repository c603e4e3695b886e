import pytest


@pytest.fixture
def small(user):
    user.env |= {"APODEX_CLI_RESTARTS": "true", "APODEX_CLI_SAMPLES": "1"}
    return user


@pytest.fixture
def two_bugs(project):
    (project / "two.py").write_text("ONE = 10\nTWO = 20\nTHREE = 3\n")
    tests = "".join(
        f"    def test_{name}(self):\n        self.assertEqual(two.{name}, {value})\n"
        for value, name in enumerate(("ONE", "TWO", "THREE"), 1)
    )
    (project / "test_two.py").write_text(f"import two, unittest\nclass T(unittest.TestCase):\n{tests}")
    return project / "two.py"
