"""The scorer, and the calibration of confidences."""

from dst_cl.evaluation.functions import right_functions as right_functions
from dst_cl.evaluation.scorer import JudgedTurn as JudgedTurn
from dst_cl.evaluation.scorer import SlotScores as SlotScores
from dst_cl.evaluation.scorer import compared_states as compared_states
from dst_cl.evaluation.scorer import correct_turns as correct_turns
from dst_cl.evaluation.scorer import judge as judge
from dst_cl.evaluation.scorer import judged_turns as judged_turns
from dst_cl.evaluation.scorer import matched as matched
