from weritas.model_file.archive import READY_MODELS as READY_MODELS
from weritas.model_file.archive import load_model as load_model
from weritas.model_file.archive import read_card as read_card
from weritas.model_file.archive import save_model as save_model
