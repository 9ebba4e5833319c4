"""The entry point of the bundled components."""

from dst_cl import Component, hookimpl
from dst_cl.config import Defaults
from dst_cl_plugins import distillers, memory
from dst_cl_plugins.backbones.somdst.backbone import SomDst
from dst_cl_plugins.backbones.trade.backbone import Trade
from dst_cl_plugins.benchmarks import trade
from dst_cl_plugins.benchmarks.demo.benchmark import Demo
from dst_cl_plugins.benchmarks.files import Files
from dst_cl_plugins.benchmarks.multiwoz import MultiWoz
from dst_cl_plugins.benchmarks.sgd import Sgd
from dst_cl_plugins.benchmarks.sgd_few_shot import SgdFewShot
from dst_cl_plugins.benchmarks.sgd_services import SgdServices
from dst_cl_plugins.benchmarks.sgd_switch import SgdSwitch
from dst_cl_plugins.formats.convlab import ConvLab
from dst_cl_plugins.formats.jsonl import JsonLines
from dst_cl_plugins.formats.multiwoz import OriginalLayout, TradeLayout, Version22
from dst_cl_plugins.formats.rasa import RasaExamples
from dst_cl_plugins.formats.sgd import SgdFormat
from dst_cl_plugins.formats.tables import Table, Workbook
from dst_cl_plugins.methods import compositions
from dst_cl_plugins.methods.adaptercl import AdapterCl
from dst_cl_plugins.methods.derpp import DarkExperience, DerPlusPlus
from dst_cl_plugins.methods.emar import Emar
from dst_cl_plugins.methods.upperbound import UpperBound
from dst_cl_plugins.observers import TensorBoard
from dst_cl_plugins.presets import Paper
from dst_cl_plugins.regularizers.ewc import Ewc
from dst_cl_plugins.regularizers.gem import AveragedGem, Gem
from dst_cl_plugins.regularizers.si import SynapticIntelligence
from dst_cl_plugins.regularizers.tasl import Tasl
from dst_cl_plugins.schemas.rasa import RasaDomain
from dst_cl_plugins.schemas.sgd import SgdSchema
from dst_cl_plugins.schemas.tools import ToolDefinitions
from dst_cl_plugins.transforms.lora import Lora
from dst_cl_plugins.transforms.olora import OrthogonalLora
from dst_cl_plugins.values.parser import Parser


class BundledDefaults(Defaults):
    """The backbone and the benchmark of a run that names neither."""

    backbone = "pointer"
    benchmark = Demo.name
    data_benchmark = Files.name


@hookimpl
def dst_cl_components() -> list[type[Component]]:
    return [
        SomDst,
        Trade,
        memory.RandomMemory,
        memory.ICaRL,
        memory.KMeansMemory,
        memory.MultiPrototype,
        distillers.EncoderFeatures,
        distillers.ClassifierPredictions,
        distillers.DecoderFeatures,
        distillers.GenerationPredictions,
        distillers.WithoutForgetting,
        DarkExperience,
        Ewc,
        SynapticIntelligence,
        Tasl,
        Gem,
        AveragedGem,
        Lora,
        OrthogonalLora,
        compositions.FineTune,
        compositions.Ewc,
        compositions.SynapticIntelligence,
        compositions.Tasl,
        compositions.OrthogonalLora,
        compositions.Lwf,
        compositions.Gem,
        compositions.AveragedGem,
        compositions.Emr,
        DerPlusPlus,
        Emar,
        AdapterCl,
        compositions.Kpn,
        compositions.KpnEncoder,
        UpperBound,
        JsonLines,
        Table,
        Workbook,
        RasaExamples,
        ConvLab,
        SgdFormat,
        TradeLayout,
        OriginalLayout,
        Version22,
        ToolDefinitions,
        SgdSchema,
        RasaDomain,
        Parser,
        Demo,
        Files,
        Sgd,
        SgdServices,
        SgdSwitch,
        SgdFewShot,
        MultiWoz,
        trade.Joint,
        trade.SingleDomain,
        trade.ZeroShot,
        trade.Expansion,
        TensorBoard,
        Paper,
        BundledDefaults,
    ]
