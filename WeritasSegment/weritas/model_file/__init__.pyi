from weritas.model_file.archive import READY_MODELS as READY_MODELS
from weritas.model_file.archive import load_model as load_model
from weritas.model_file.archive import read_card as read_card
from weritas.model_file.archive import save_model as save_model
from weritas.model_file.ready_choice import file_after as file_after
from weritas.model_file.ready_choice import suited_file as suited_file
from weritas.model_file.ready_choice import suited_ready_model as suited_ready_model
