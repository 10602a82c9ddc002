from weritas.reporting.case_report import CaseReport as CaseReport
from weritas.reporting.drawing import structure_colour as structure_colour
