"""The works that methods paragraphs cite. A citation is text, to be put in a sentence."""

import re

_OPEN, _CLOSE = "\ue000", "\ue001"  # characters for private use, which no sentence holds


def citation(reference: str) -> str:
    """A mark that `numbered` turns into the work's number."""
    return f"{_OPEN}{reference}{_CLOSE}"


def numbered(text: str) -> tuple[str, list[str]]:
    """The text with [1], [2] and so on, and the references in that order."""
    references = list(dict.fromkeys(re.findall(f"{_OPEN}(.*?){_CLOSE}", text)))
    for number, reference in enumerate(references, 1):
        text = text.replace(citation(reference), f"[{number}]")
    return text, references


PIECIAK = citation(
    "Pieciak T. Bootstrap uncertainty estimation of canine cardiac fibers anisotropy and diffusivity on DT-MRI data. "
    "Computing in Cardiology, 2012."
)
CHUNG = citation(
    "Chung S, Lu Y, Henry RG. Comparison of bootstrap approaches for estimation of uncertainties of DTI parameters. "
    "NeuroImage 2006;33:531–541."
)
CERQUEIRA = citation(
    "Cerqueira MD et al. Standardized myocardial segmentation and nomenclature for tomographic imaging of the heart. "
    "Circulation 2002;105:539–542."
)
BLACKLEDGE = citation(
    "Blackledge MD, Thrussell I, Yu S. Bayesian methods accurately predict ADC bias resulting from clinical "
    "diffusion-encoding gradients. Proc Intl Soc Mag Reson Med 2024;32:5070. doi:10.58530/2024/5070."
)
EMCEE = citation(
    "Foreman-Mackey D, Hogg DW, Lang D, Goodman J. emcee: the MCMC hammer. PASP 2013;125:306–312."
)
