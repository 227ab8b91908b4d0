"""The graph backbones as their papers write them: gather every edge, then reduce.

They share the fast forms' weights and neighbour lists, and nothing else.
"""

import torch
from torch.nn import functional


def rows_of(features, rows):
    """(B, ..., C) from (B, N, C) features and (B, ...) rows."""
    offsets = features.shape[1] * torch.arange(len(rows)).view(-1, *[1] * (rows.ndim - 1))
    return features.flatten(0, 1).index_select(0, (rows + offsets).flatten()).view(*rows.shape, -1)


def unit(offsets):
    lengths = offsets.square().sum(-1, keepdim=True)
    return offsets * lengths.where(lengths > 0, 1).rsqrt()


def pooled(features, weights, pooling):
    if pooling == "mean":
        return (features * weights).sum(1) / (weights.sum(1) + 1)
    largest = (features * weights).masked_fill(weights == 0, -torch.inf).max(1).values
    return largest.nan_to_num(neginf=0)


def igcn(network, cells, graph):
    xyz, weights = cells.points[..., :3], cells.weights()[..., None]
    features = torch.cat([cells.points, (xyz.square().sum(-1, keepdim=True) + 1e-8).sqrt()], -1)
    layers = iter(network.layers)

    def convolve(layer, neighbours, directions):
        kernel = (directions + 1) / 2 @ (layer.corners[1:] - layer.corners[0]) + layer.corners[0]
        if layer.fusion == "post":
            messages = rows_of(layer.linear(features) * weights, neighbours) * kernel
        else:
            messages = layer.linear(rows_of(features, neighbours) * kernel)
            messages = messages * rows_of(weights, neighbours)
        reduce = {"max": lambda x, dim: x.max(dim).values, "sum": torch.sum, "mean": torch.mean}
        reduced = reduce[layer.aggregation](messages, 2)
        return functional.leaky_relu(reduced, 0 if cells.faded else 0.1)

    neighbours = None
    for depth, level in zip(network.depths, graph, strict=True):
        if level.rows is not None:
            features = rows_of(features * weights, rows_of(neighbours, level.rows)).max(2).values
            xyz = rows_of(xyz, level.rows)
            weights = rows_of(weights, level.rows) * level.present[..., None]
        neighbours = level.balls.neighbours
        directions = unit(rows_of(xyz, neighbours) - xyz[:, :, None])
        for _ in range(depth):
            output = convolve(layer := next(layers), neighbours, directions)
            features = output if layer is network.layers[0] else torch.cat([features, output], -1)
    if network.last:
        features = convolve(network.last, neighbours, directions)
    return pooled(features, weights, network.pooling)


def with_matrices(module, features, weights, scales, graph):
    """What one such module of MG-SAGC adds to the features."""
    sent, means = module.narrow(features), []
    for distance, azimuth, scale, edges in zip(
        module.distance, module.azimuth, scales, graph, strict=True
    ):
        centres, neighbours, steps, waves, counts = scale
        by_distance = ((module.to_table @ distance)[steps] * edges.closeness)[:, None]
        messages = (sent[neighbours] - sent[centres]) * weights[neighbours] * by_distance
        messages = azimuth((waves[:, :, None] * messages[:, None]).flatten(1))
        means.append(torch.zeros_like(features).index_add(0, centres, messages) / counts)
    return module.norm(torch.stack(means).max(0).values + module.loop(features)).relu()


def mgsagc(network, cells, graph):
    """Its kernels are read from tables too. Summing 121 terms an edge would be slower still."""
    xyz, weights = cells.points[..., :3].flatten(0, 1), cells.weights().reshape(-1, 1)
    features, scales = cells.points.flatten(0, 1), []
    for layer in network.hidden:
        features = layer(features).relu()
    for edges in graph:
        centres, neighbours = edges.centres.long(), edges.neighbours.long()
        east, north, _ = unit(xyz.index_select(0, neighbours) - xyz.index_select(0, centres)).T
        powers = [torch.complex(north, east)]
        while len(powers) < network.harmonics:
            powers.append(powers[-1] * powers[0])
        waves = torch.cat([torch.ones_like(east)[:, None], *map(torch.view_as_real, powers)], 1)
        counts = torch.ones_like(weights).index_add(0, centres, weights[neighbours])
        scales.append((centres, neighbours, edges.steps, waves, counts))
    for module in network.multiscale:
        if hasattr(module, "loop"):
            features = features + with_matrices(module, features, weights, scales, graph)
            continue
        sent, means = module.narrow(features) * weights, []
        for kernel, scale in zip(module.kernels, scales, strict=True):
            centres, neighbours, steps, waves, counts = scale
            by_distance = (kernel.to_table @ kernel.distance).index_select(0, steps)
            by_azimuth = waves @ (kernel.to_harmonics @ kernel.azimuth)
            messages = sent.index_select(0, neighbours) * (by_distance * by_azimuth)[:, None]
            means.append(torch.zeros_like(sent).index_add(0, centres, messages) / counts)
        features = features + module.norm(module.widen(torch.stack(means).max(0).values)).relu()
    response = network.last(features).relu().unflatten(0, cells.present.shape)
    return pooled(response, cells.weights()[..., None], network.pooling)


PLAIN = {"igcn": igcn, "mgsagc": mgsagc}
