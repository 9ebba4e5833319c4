"""From defaults, presets, files and flags to the settings and components of one run."""

from dst_cl.config.benchmarks import build_benchmark as build_benchmark
from dst_cl.config.benchmarks import load_stream as load_stream
from dst_cl.config.benchmarks import source_of as source_of
from dst_cl.config.benchmarks import with_protocol as with_protocol
from dst_cl.config.benchmarks import with_schemas as with_schemas
from dst_cl.config.layers import LIST_SECTIONS as LIST_SECTIONS
from dst_cl.config.layers import NONE as NONE
from dst_cl.config.layers import Config as Config
from dst_cl.config.layers import Layer as Layer
from dst_cl.config.layers import flatten as flatten
from dst_cl.config.layers import merge as merge
from dst_cl.config.layers import name_objects as name_objects
from dst_cl.config.layers import read_config as read_config
from dst_cl.config.recipe import described as described
from dst_cl.config.settings import TABLE_OPTIONS as TABLE_OPTIONS
from dst_cl.config.settings import Settings as Settings
from dst_cl.hooks.component import fill_options as fill_options
from dst_cl.hooks.component import plain_options as plain_options
from dst_cl.hooks.method import Defaults as Defaults
from dst_cl.hooks.schemas import moment_of as moment_of
from dst_cl.hooks.schemas import parse_with as parse_with
