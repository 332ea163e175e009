"""Views a reducible function as nested acyclic graphs, in which each inner loop is one node."""

from ..ir import Block, Flow, Loop

Node = Block | Loop


class Structure:
    """`children` is the dominator tree of that view, each list in topological order.

    What follows a loop hangs from the loop's node, and the loop's body from its header.
    """

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.exits = {loop: loop.exits() for loop in flow.loops}
        nodes: list[Node] = [*flow.order, *flow.loops]
        self.children: dict[Node, list[Block]] = {node: [] for node in nodes}
        for block in flow.order[1:]:
            dominator = flow.dominator[block]
            left = [loop for loop in flow.loops_around(dominator) if block not in loop.blocks]
            self.children[left[-1] if left else dominator].append(block)

    def node_at(self, block: Block) -> Node:
        """Return what control enters by coming to `block` from above."""
        loop = self.flow.loop_of.get(block)
        return loop if loop and loop.header is block else block

    def is_leaf(self, block: Block) -> bool:
        """Tell whether a block's subtree is that block alone, and not a loop."""
        return not self.children[block] and self.node_at(block) is block

    def successors(self, node: Node) -> list[Block]:
        return self.exits[node] if isinstance(node, Loop) else node.successors

    def loop_around(self, node: Node) -> Loop | None:
        return node.parent if isinstance(node, Loop) else self.flow.loop_of.get(node)
