from dst_cl.testing import DistillerContract, MemoryPolicyContract
from dst_cl_example import LogitMatching, Longest


class TestLongest(MemoryPolicyContract):
    component = Longest()


class TestLogitMatching(DistillerContract):
    component = LogitMatching()
