from weritas.api import Fit as Fit
from weritas.api import measure as measure
from weritas.api import report_on as report_on
from weritas.api import segment as segment
from weritas.core.cases import Case as Case
from weritas.core.cases import Example as Example
from weritas.core.labels import Labels as Labels
from weritas.core.labels import Structure as Structure
from weritas.core.scan import Scan as Scan
from weritas.core.settings import Settings as Settings
from weritas.datasets.dataset import read_dataset as read_dataset
from weritas.errors import OrganNotFound as OrganNotFound
from weritas.errors import WeritasError as WeritasError
from weritas.evaluation.workflow import evaluate as evaluate
from weritas.evaluation.workflow import train as train
from weritas.fitting.corrections import Correction as Correction
from weritas.fitting.model import Model as Model
from weritas.fitting.result import Result as Result
from weritas.fitting.steps import Start as Start
from weritas.fitting.steps import Step as Step
from weritas.formats.images import read_image as read_image
from weritas.formats.results import write_result as write_result
from weritas.geometry.grid import Grid as Grid
from weritas.model_file.archive import load_model as load_model
from weritas.model_file.archive import save_model as save_model
from weritas.reporting.case_report import CaseReport as CaseReport

__version__: str
