from refq.checker.report import Report

NOTHING_TO_CHECK = Report("inconclusive", reason="nothing to check")


def hint_at_definitions(session):
    return None


def check_definitions(program):
    return None


def check_callable(program):
    subject = program.session.load()
    program.run(subject)
