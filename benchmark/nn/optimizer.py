"""The Adam optimizer."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch.optim.adam import adam


class _ParameterState(NamedTuple):
    parameter: torch.Tensor
    first_moment: torch.Tensor
    second_moment: torch.Tensor
    step_count: torch.Tensor


class Adam:
    """torch's fused Adam kernel, with its default betas and epsilon.

    It equals `torch.optim.Adam`, whose first use spends seconds importing a compiler.

    Attributes:
        learning_rate: The step size. A schedule may assign it between steps.
        weight_decay: The coefficient of the L2 penalty, which is added to the gradient.
    """

    def __init__(
        self, parameters: Iterable[torch.Tensor], learning_rate: float, weight_decay: float = 0
    ) -> None:
        """Optimize those `parameters` that require a gradient, with `learning_rate` and `weight_decay`."""
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self._states = [
            _ParameterState(
                parameter,
                first_moment=torch.zeros_like(parameter),
                second_moment=torch.zeros_like(parameter),
                step_count=torch.zeros((), device=parameter.device),
            )
            for parameter in parameters
            if parameter.requires_grad
        ]

    def apply_gradient_step(self, loss: torch.Tensor) -> None:
        """Differentiate the scalar `loss`, and update the parameters that it depends on.

        The parameters' `grad` attributes are neither read nor written. Raises `ValueError` if `loss` depends
        on none of the parameters.
        """
        all_gradients = torch.autograd.grad(
            loss, [state.parameter for state in self._states], allow_unused=True
        )
        states = []
        gradients = []
        for state, gradient in zip(self._states, all_gradients, strict=True):
            if gradient is not None:
                states.append(state)
                gradients.append(gradient.contiguous())
        if not states:
            raise ValueError(f"loss depends on none of the optimizer's {len(self._states)} parameters")
        with torch.no_grad():
            adam(
                params=[state.parameter for state in states],
                grads=gradients,
                exp_avgs=[state.first_moment for state in states],
                exp_avg_sqs=[state.second_moment for state in states],
                max_exp_avg_sqs=[],
                state_steps=[state.step_count for state in states],
                fused=True,
                amsgrad=False,
                maximize=False,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                lr=self.learning_rate,
                weight_decay=self.weight_decay,
            )
