from weritas.evaluation.features import feature_pictures as feature_pictures
from weritas.evaluation.folds import fold_count as fold_count
from weritas.evaluation.report import write_report as write_report
from weritas.evaluation.workflow import check as check
from weritas.evaluation.workflow import train as train
from weritas.evaluation.workflow import train_in_stages as train_in_stages
from weritas.evaluation.workflow import with_accuracy as with_accuracy
