"""A contract type for import-linter, whose own check of cycles treats each subpackage as one node."""

import graphlib

from importlinter import Contract, ContractCheck, output


class AcyclicModules(Contract):
    """No module imports itself through other modules. Lazy imports and imports for type checking count."""

    def check(self, graph, verbose):
        dependencies = {module: graph.find_modules_directly_imported_by(module) - {module} for module in graph.modules}
        try:
            graphlib.TopologicalSorter(dependencies).prepare()
        except graphlib.CycleError as error:
            return ContractCheck(kept=False, metadata={"cycle": error.args[1]})
        return ContractCheck(kept=True)

    def render_broken_contract(self, check):
        output.print_error(" -> ".join(reversed(check.metadata["cycle"])))
