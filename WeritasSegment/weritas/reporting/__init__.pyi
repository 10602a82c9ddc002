from weritas.reporting.case_report import CaseReport as CaseReport
from weritas.reporting.drawing import structure_colour as structure_colour
from weritas.reporting.report_files import LIBRARIES as LIBRARIES
from weritas.reporting.report_files import report_kind as report_kind
from weritas.reporting.reported_case import ReportedCase as ReportedCase
from weritas.reporting.text import report_text as report_text
