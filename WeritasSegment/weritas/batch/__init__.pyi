from weritas.batch.ranking import RankedScan as RankedScan
from weritas.batch.ranking import rank_scans as rank_scans
from weritas.batch.ranking import read_input as read_input
from weritas.batch.ranking import scans_to_outline as scans_to_outline
from weritas.batch.records import Record as Record
from weritas.batch.review import Review as Review
from weritas.batch.studies import Input as Input
