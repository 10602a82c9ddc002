from weritas.batch.records import Record as Record
from weritas.batch.review import Review as Review
