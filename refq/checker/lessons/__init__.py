"""What `refq explain` and the manual teach about each finding."""

from refq.checker.lessons.lesson import CORRIDOR, TITLES, Lesson, lesson_on

__all__ = ["CORRIDOR", "TITLES", "Lesson", "lesson_on"]
