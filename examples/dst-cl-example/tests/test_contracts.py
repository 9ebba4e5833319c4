from dst_cl.testing import CommandContract, DistillerContract, MemoryPolicyContract
from dst_cl_example import LogitMatching, Longest
from dst_cl_example_commands import dst_cl_commands


class TestLongest(MemoryPolicyContract):
    component = Longest()


class TestLogitMatching(DistillerContract):
    component = LogitMatching()


class TestCommand(CommandContract):
    command = dst_cl_commands()[0]
