"""A run as JUnit XML: a suite for each kind of case, with a test for each operation."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from yaglom.conformance.reports import Conformance
from yaglom.models.display import printable


def junit_xml(report: Conformance) -> str:
    root = Element("testsuites", name="yaglom conform")
    suites: dict[str, Element] = {}

    def add_test(kind: str, name: str, seconds: float) -> Element:
        if kind not in suites:
            suites[kind] = SubElement(root, "testsuite", name=kind)
        return SubElement(suites[kind], "testcase", classname=f"yaglom.{kind}", name=name, time=f"{seconds:.3f}")

    for section in report.sections:
        test = add_test(section.kind, section.operation.name, section.seconds)
        if section.failures:
            # XML can hold no control character, not even escaped. `explain` has spelled out its own.
            SubElement(test, "failure", message=printable(section.failures[0].reason)).text = report.explain(section)
        elif not section.tested:
            SubElement(test, "skipped", message=section.status)
        SubElement(test, "system-out").text = str(section)
    if not report.tested:
        SubElement(add_test("run", "something is tested", 0), "failure", message=report.summary)
    for element in (root, *suites.values()):
        for name, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            element.set(name, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
