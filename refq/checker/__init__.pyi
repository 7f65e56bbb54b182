from .api import assert_correct as assert_correct
from .api import check as check
from .compare import compare_table as compare_table
from .pytest_items import checks as checks
from .report import Check as Check
from .report import Counterexample as Counterexample
from .report import Finding as Finding
from .report import Report as Report
