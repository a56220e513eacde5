from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn

from boundarylens.acceleration.tracing import traced_graph


def test_other_threads_run_their_models_while_one_is_traced():
    layer, x, meanwhile = nn.Linear(2, 2), torch.ones(1, 2), []

    class Net(nn.Sequential):
        def forward(self, inputs):
            with ThreadPoolExecutor(1) as pool:
                meanwhile.append(pool.submit(layer, x).result())
            return self[0](inputs)

    traced = traced_graph(Net(layer))
    assert [node.op for node in traced.graph.nodes] == ["placeholder", "call_module", "output"]
    assert torch.equal(meanwhile[0], layer(x))
