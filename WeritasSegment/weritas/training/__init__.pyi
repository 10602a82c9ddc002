from weritas.training.findings import Finding as Finding
from weritas.training.fingerprints import fingerprint as fingerprint
from weritas.training.reuse import can_go_on_from as can_go_on_from
from weritas.training_data.sparse import filled_in as filled_in
